"""The pages, a blueprint for each. They work without JavaScript, which only refreshes them in place."""
