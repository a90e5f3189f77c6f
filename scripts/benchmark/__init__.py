"""The benchmark. `sections` say what is measured and how it is judged; `probes` measure it."""
