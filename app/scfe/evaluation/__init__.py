"""`scfe evaluate`: how good a prepared rehearsal's model, synthetic rows and counterfactuals are.

It works on the clear twin, which gives the nodes' exact answers. So it spends none of the budgets.
"""
