"""The methods of Liu and Wang (2001) and of Zhang's thesis (2005), as published."""
