"""From values to bins: choosing the bins, and laying a binned table out."""
