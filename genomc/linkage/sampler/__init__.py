"""The compiled map sampler. It works on bare arrays; `genomc.linkage.build_map` is the labelled way in."""
