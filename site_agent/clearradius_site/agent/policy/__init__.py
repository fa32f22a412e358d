"""What the owner allows: the rules in site.toml, approved studies, and the checks of both."""
