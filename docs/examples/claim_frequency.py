"""Model counts per year of exposure, with an offset, a category and a monotone constraint."""

import numpy as np
import pandas as pd

from skboost import SKBoostRegressor

rng = np.random.default_rng(0)
n_policies = 20_000
policies = pd.DataFrame(
    {
        "power": rng.uniform(50, 250, n_policies),
        "area": rng.choice(["city", "suburb", "country"], n_policies),
    }
)
years = rng.uniform(0.2, 3, n_policies)
true_rate = policies["power"] / 1000 * np.where(policies["area"] == "city", 2, 1)
claims = rng.poisson(true_rate * years)

model = SKBoostRegressor(
    objective="count:poisson",
    n_estimators=100,
    learning_rate=0.3,
    max_depth=2,
    base_margin_column="log_years",
    monotone_constraints={"power": 1},
)
model.fit(policies.assign(log_years=np.log(years)), claims)

quotes = pd.DataFrame({"power": [100, 200, 200], "area": ["country", "country", "city"]})
print(quotes.assign(claims_a_year=model.predict(quotes, base_margin=0).round(2)))
