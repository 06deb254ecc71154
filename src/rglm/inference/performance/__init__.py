"""How well predictions match the responses: discrimination, calibration and explained variation."""
