"""The program's version, and that of the files it stores."""

VERSION = "0.1.0"
FORMAT_VERSION = 1
