"""Okabe and Ito's colours, which survive colour blindness."""

BLUE = "#0072b2"
SKY_BLUE = "#56b4e9"
GREEN = "#009e73"
ORANGE = "#e69f00"
VERMILION = "#d55e00"
PURPLE = "#cc79a7"
