"""What is unlike the training rows, and what follows from it.

The `domain` finds a table's surprising cells. One that is unknown is drawn several times by
`imputation`, and one that is real but new costs the error that `rehearsal` measured for it. The
`mixture` joins the draws' predictions, and `notes` puts it all into words.
"""
