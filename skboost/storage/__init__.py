"""A fitted estimator as versioned plain data, for files and pickles."""
