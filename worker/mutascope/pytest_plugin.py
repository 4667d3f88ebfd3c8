"""What pytest loads where Mutascope is installed. `-p no:mutascope` switches all of it off."""

pytest_plugins = ["mutascope.golden.plugin", "mutascope.optim.plugin"]
