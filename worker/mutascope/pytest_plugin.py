"""The pytest plugin that loads the golden and optimizer plugins. `-p no:mutascope` disables both."""

pytest_plugins = ["mutascope.golden.plugin", "mutascope.optim.plugin"]
