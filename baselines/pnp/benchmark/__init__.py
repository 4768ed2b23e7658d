"""The PnP benchmark on the common runner: its `samples`, their `scoring`, the `suite`, and tables by `factors`."""
