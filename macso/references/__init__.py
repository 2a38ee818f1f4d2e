"""The models of scikit-learn that a report on a table or on features shows beside its methods.

A reference is trained as a run, on the same splits and folds as the networks. It stores its
predictions, but not the model, which could be stored only as a pickle.
"""
