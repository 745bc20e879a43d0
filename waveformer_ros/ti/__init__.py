"""TI's FMCW radars and the DCA1000 capture card."""
