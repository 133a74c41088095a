"""How each model is fitted and measured. All that it takes from Spark is behind `data.Everyone`."""
