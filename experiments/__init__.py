"""The study files of the papers, which `metaopt run NAME` finds among the installed files."""
