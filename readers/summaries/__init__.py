"""Which rows of a table hold a mean, a spread or the like of other rows, and so are no specimens.

Arithmetic alone proves nothing, since one of three rounded values is often the mean of the other two. So a row gets
points for each clue that sets it apart: with enough it is a summary, and with nearly enough the user is asked.
"""
