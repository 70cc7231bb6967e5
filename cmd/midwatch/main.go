// Midwatch supervises unattended coding agents.
package main

import (
	"os"
	_ "time/tzdata" // A limit's reset may name a zone that the host does not know.

	"github.com/midwatch/midwatch/internal/front/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
