# What profmatrix measures. docs/matrix-file.md describes the format.

stacks:
  # Each of these works, with the dependencies of its own day.
  tf-1.14: tensorflow==1.14.0 tensorboard==1.14.0 python=3.7 as-of=2019-09-11
  tf-1.15: tensorflow==1.15.2 tensorboard==1.15.0 python=3.7 as-of=2020-05-01
  tf-2.0: tensorflow==2.0.0 tensorboard==2.0.1 python=3.7 as-of=2019-11-01
  tf-2.1: tensorflow-cpu==2.1.0 tensorboard==2.1.0 python=3.7 as-of=2020-02-15
  tf-2.2: tensorflow-cpu==2.2.0 tensorboard==2.2.2 tensorboard-plugin-profile==2.2.0 python=3.7 as-of=2020-06-01
  tf-2.3: tensorflow-cpu==2.3.0 tensorboard==2.3.0 tensorboard-plugin-profile==2.3.0 python=3.8 as-of=2020-09-20
  tf-2.4: tensorflow-cpu==2.4.1 tensorboard==2.4.1 tensorboard-plugin-profile==2.4.0 python=3.8 as-of=2021-03-01
  tf-2.8: tensorflow-cpu==2.8.0 tensorboard==2.8.0 tensorboard-plugin-profile==2.8.0 python=3.9 as-of=2022-05-01
  tf-2.15: tensorflow-cpu==2.15.1 tensorboard==2.15.2 tensorboard-plugin-profile==2.15.1 python=3.11 as-of=2024-04-01
  tf-2.20: tensorflow-cpu==2.20.0 tensorboard==2.20.0 tensorboard-plugin-profile==2.20.6 python=3.11 as-of=2025-10-01
  tf-2.22: tensorflow-cpu==2.22.0 tensorboard==2.22.0 tensorboard-plugin-profile==2.24.2 python=3.11 as-of=2026-12-25
  xprof: xprof==2.24.4 python=3.11 as-of=2026-12-25

suites:
  smoke:
    - scenario: local
      options: {api: [experimental, keras]}
      target: tf-2.15
      viewer: [tf-2.15, xprof]
      expect: real
