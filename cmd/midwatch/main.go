// Midwatch supervises unattended coding agents.
package main

import (
	"os"

	"github.com/midwatch/midwatch/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
