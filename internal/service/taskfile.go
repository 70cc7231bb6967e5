package service

import (
	"cmp"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/internal/taskfile"
)

// ReadTaskFile reads a file of tasks, or standard input for "-".
func ReadTaskFile(path, formatName string) (*taskfile.File, error) {
	format, err := taskfile.ParseFormat(formatName)
	if err != nil {
		return nil, err
	}
	if path == "-" {
		return taskfile.Read("stdin", os.Stdin, format)
	}
	in, err := os.Open(path)
	if err != nil {
		return nil, fleet.Invalid.Errorf("cannot read the tasks: %w", err)
	}
	defer in.Close()
	return taskfile.Read(path, in, format)
}

// locate places a path that no shell has seen, from dir.
func locate(env proc.Env, dir, path string) string {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		return filepath.Join(env.Get("HOME"), rest)
	}
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path // Uncleaned, so that "-" is a file and not standard input.
}

// Locate places a path that a client has sent: from dir, or after "~/" from the home folder.
func (s *Service) Locate(dir, path string) string { return locate(s.env, dir, path) }

// TasksOf makes a task of each row. The paths in rows start from dir.
func TasksOf(env proc.Env, file *taskfile.File, dir string, defaults NewTask) ([]NewTask, error) {
	tasks, size := make([]NewTask, len(file.Rows)), 0
	for i, row := range file.Rows {
		where := file.Where(row.Line)
		if row.PromptFile != "" {
			var err error
			if row.Prompt, err = ReadText("the prompt", locate(env, dir, row.PromptFile)); err != nil {
				return nil, fleet.Invalid.Errorf("%s: %w", where, err)
			}
		}
		if size += len(row.Prompt); size > int(taskfile.MaxSize) {
			return nil, fleet.Invalid.Errorf("%s: the prompts so far are over %s together", where, taskfile.MaxSize).Try("split the file")
		}
		row.Repo = locate(env, dir, row.Repo)
		tasks[i] = overlay(defaults, row)
		tasks[i].Origin = where
	}
	return tasks, nil
}

// overlay lays a row over the command line's flags. A flag that the row rules
// out is dropped, so that one file can mix prompts with commands.
func overlay(n NewTask, row taskfile.Row) NewTask {
	n.Prompt, n.Command, n.Follows = row.Prompt, row.Command, row.Follows
	n.Settings = maps.Clone(n.Settings)
	if len(row.Command) > 0 {
		delete(n.Settings, "agent")
	}
	maps.Copy(n.Settings, row.Settings)
	if len(row.After)+len(row.Follows) > 0 {
		n.After = row.After
	}
	if row.Priority != nil {
		n.Priority = *row.Priority
	}
	n.Keep, n.External = *cmp.Or(row.Keep, &n.Keep), *cmp.Or(row.External, &n.External)
	if row.External != nil && n.External {
		if n.Pool, n.On = "", ""; len(row.Settings["agent"]) == 0 {
			delete(n.Settings, "agent")
		}
	}
	if row.InPlace != nil {
		if n.InPlace = *row.InPlace; n.InPlace {
			n.Base, n.Landing, n.PR = "", Landing{}, false
		}
	}
	if n.Landing.Into = cmp.Or(row.Into, n.Landing.Into); len(row.Review) > 0 {
		n.Landing.Review = row.Review
	}
	n.PR = *cmp.Or(row.PR, new(n.PR && row.Into == "" && !n.External))
	if row.Squash != nil {
		n.Landing.Squash = *row.Squash
	}
	n.Title, n.Dir, n.Base = cmp.Or(row.Title, n.Title), cmp.Or(row.Repo, n.Dir), cmp.Or(row.Base, n.Base)
	n.Service, n.Pool, n.On = cmp.Or(row.Service, n.Service), cmp.Or(row.Pool, n.Pool), cmp.Or(row.On, n.On)
	return n
}

// ReadText reads a file, or standard input, up to just past the largest prompt.
func ReadText(what, file string) (string, error) {
	in := os.Stdin
	if file != "" && file != "-" {
		var err error
		if in, err = os.Open(file); err != nil {
			return "", fleet.Invalid.Errorf("cannot read %s: %w", what, err)
		}
		defer in.Close()
	}
	var prompt strings.Builder
	decoded := transform.NewReader(in, unicode.BOMOverride(transform.Nop))
	if _, err := io.Copy(&prompt, io.LimitReader(decoded, int64(MaxPrompt)+1)); err != nil {
		return "", fleet.Invalid.Errorf("cannot read %s: %w", what, err)
	}
	return prompt.String(), nil
}
