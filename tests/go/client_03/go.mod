module client

go 1.24.4

require github.com/a2aproject/a2a-go v0.3.15
