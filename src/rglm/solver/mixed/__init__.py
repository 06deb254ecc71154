"""Random effects: a search over their variances, round a penalised fit in which they are eliminated.

The model, its spherical effects u and its penalised least squares are those of Bates, Maechler, Bolker and Walker
(2015), Journal of Statistical Software 67(1). The effects are b = Lambda u, and the curvature in u is
H = Lambda'Z'WZ Lambda + I.
"""
