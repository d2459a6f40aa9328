---
metrics:
    - stressor: switch
      bogo-ops: 6000
      bogo-ops-per-second-usr-sys-time: 2500.000000
      bogo-ops-per-second-real-time: 3000.000000
...
