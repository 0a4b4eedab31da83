"""The files of `infer`."""
