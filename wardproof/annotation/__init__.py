"""Where labels come from: the definitions of sepsis, as settings of shared parts."""
