package fleet

const (
	// Builtin names midwatch's own agent, its adapter, and the hidden command that runs it.
	Builtin = "builtin"
	// Self is the program that every run has on its PATH, whether or not the user does.
	Self = "midwatch"
)
