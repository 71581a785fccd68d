"""What all the checks ask of their evidence. Each also asks for a size that matters."""

ALARM_RATE = 0.005  # of each check on clean data, after allowing for how many things it tries
FEWEST_ROWS = 30  # for a check on the pattern of the residuals
