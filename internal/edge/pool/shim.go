package pool

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
)

// ShimCommand is the hidden command of the midwatch binary that shims run.
const ShimCommand = "shim"

// WriteShims makes a step's calls of the pools' commands queue. It writes a stand-in script for each
// command into dir, and returns the entries for the step's environment that put dir first on its
// PATH. A command that is not installed gets no stand-in, so that it still looks absent. The
// entries also keep midwatch itself on a login shell's PATH.
func WriteShims(state home.Dir, dir string, pools []fleet.Pool, env proc.Env) ([]string, error) {
	scripts := map[string]string{}
	for _, pool := range pools {
		for _, command := range pool.Commands {
			if _, err := env.LookPath(command, "/"); err == nil && pool.Size > 0 {
				// The script carries all that it needs, as it may be called with a cleared environment.
				argv := []string{state.Binary(), ShimCommand, string(state), pool.Name, strconv.Itoa(pool.Size), command}
				scripts[command] = fmt.Sprintf("#!/bin/sh\nexec %s \"$@\"\n", text.Shell(argv...))
			}
		}
	}
	var entries []string
	// With no stand-in, the script that restores PATH is the same for every step, and they share one file.
	bin := filepath.Dir(state.Binary())
	restoreFile := filepath.Join(bin, ".bash_env")
	restore := fmt.Sprintf("case :$PATH: in *:%[1]s:*) ;; *) PATH=%[1]s:$PATH ;; esac\n", text.Shell(bin))
	if len(scripts) > 0 {
		if err := writeScripts(dir, scripts); err != nil {
			return nil, err
		}
		entries = []string{"PATH=" + dir + ":" + env.Get("PATH")}
		restoreFile = filepath.Join(dir, ".bash_env")
		restore += fmt.Sprintf("case $PATH in %[1]s:*) ;; *) PATH=%[1]s:$PATH ;; esac\n", text.Shell(dir))
	}
	if bashEnv := env.Get("BASH_ENV"); bashEnv != "" && bashEnv != "$"+envBash {
		return entries, nil
	}
	// Some agents run their tools in a login shell, whose profile sets PATH anew. Bash reads
	// the file that BASH_ENV names after the profile, and expands variables in that name.
	return append(entries, "BASH_ENV=$"+envBash, envBash+"="+restoreFile), ensureFile(restoreFile, restore)
}

func writeScripts(dir string, scripts map[string]string) error {
	err := os.MkdirAll(dir, 0o700)
	for name, script := range scripts {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(script), 0o700))
	}
	return err
}

// ensureFile gives a file its content, unless it has that already. A live step that reads it never sees a part.
func ensureFile(path, content string) error {
	if present, err := os.ReadFile(path); err == nil && string(present) == content {
		return nil
	}
	return files.Replace(path, func(f *os.File) error {
		_, err := f.WriteString(content)
		return err
	})
}

// envBash holds the path that BASH_ENV refers to, so that bash expands nothing within the path.
const envBash = "MIDWATCH_BASH_ENV"

// ParseShimCall returns the call that a shim's arguments stand for.
func ParseShimCall(args []string, env proc.Env) (Call, error) {
	const shimArgs = 3 // The state folder, the pool's name and its size. The rest is the command.
	if len(args) <= shimArgs {
		return Call{}, errors.New("a shim is written by the daemon, not by hand")
	}
	size, err := strconv.Atoi(args[2])
	if err != nil {
		return Call{}, err
	}
	c := Call{Home: home.Dir(args[0]), Pool: fleet.Pool{Name: args[1], Size: size}, Argv: args[shimArgs:], Env: env}
	// Every folder of shims is skipped: a run's child, or a midwatch within a run, has other steps' shims on its PATH too.
	folders := slices.DeleteFunc(filepath.SplitList(env.Get("PATH")), func(folder string) bool {
		return filepath.Base(folder) == ShimFolder
	})
	c.Path, err = env.With("PATH="+strings.Join(folders, ":")).LookPath(c.Argv[0], ".")
	return c, err
}

// ShimFolder is what a folder of shims is called.
const ShimFolder = "midwatch-shims"
