"""The build reads the version from here too."""

VERSION = "0.1.0"
