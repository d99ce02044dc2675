"""The contenders. `floor` and `sdk` are programs; `launch` starts them and the others."""
