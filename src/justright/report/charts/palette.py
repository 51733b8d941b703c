"""Okabe and Ito's colours, which colour-blind readers can tell apart, and three greys."""

BLUE = "#0072b2"  # training loss, bias
ORANGE = "#d55e00"  # validation loss, variance
GREEN = "#009e73"
PINK = "#cc79a7"
AMBER = "#e69f00"
SKY = "#56b4e9"
INK = "#1c1f24"
GREY = "#70767f"
RULE = "#e3e5e8"

SERIES = (BLUE, ORANGE, GREEN, PINK, AMBER, SKY)

# On a page each becomes the CSS variable of this name, which follows the light or dark theme.
VARIABLES = {
    BLUE: "blue",
    ORANGE: "orange",
    GREEN: "green",
    PINK: "pink",
    AMBER: "amber",
    SKY: "sky",
    INK: "ink",
    GREY: "muted",
    RULE: "rule",
}
