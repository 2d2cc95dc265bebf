"""What an evaluation found, as typed values, and how they are stored.

    Result                  all of metrics.json
      Assessment            the model beside its baselines
        SplitResult         for each split but train
          Standings         the model's metrics, and each Rival's with the model's Lead over it
          Slice, Counts, WorstList, TrecFigures, Changes
      Importance
      Drift                 how the data differs from that of the served model
      Verdict               whether the model is blessed, and why
      RunDetails            what the report step adds

    ListMetrics             one split of lists.npz

A value's `to_json` returns plain dicts and lists, and its `from_json` takes them.
"""
