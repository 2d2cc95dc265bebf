"""Whether new data is still like the data that a model was trained on.

batches  ->  readings  ->  Profile  ->  faults and movements, beside the model's own Profile
"""
