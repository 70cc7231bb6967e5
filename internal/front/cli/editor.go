package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
)

// editInEditor has a person rewrite one task's prompt. What they have typed outlives any failure.
func editInEditor(ctx context.Context, a *app, s *service.Service, edit request.Edit) error {
	id := edit.Of.One()
	editor := cmp.Or(a.env.Get("VISUAL"), a.env.Get("EDITOR"))
	switch {
	case id == 0 && len(edit.Of.Tag) > 0:
		return fleet.Invalid.Errorf("say what to change, with a flag such as --priority").
			Try("--tag selects tasks, and --set-tag tags them")
	case id == 0:
		return fleet.Invalid.Errorf("say what to change, with a flag such as --priority").Try("an editor opens only for one id")
	case editor == "" && !a.out.terminal:
		return fleet.Invalid.Errorf("there is no terminal, and $EDITOR is not set").Try("give --prompt or --prompt-file")
	}
	ctx = context.WithoutCancel(ctx) // Ctrl-C is for the editor.
	// A closed terminal ends the editor. This process lives on, to end the task's pause.
	closed, stop := signal.NotifyContext(ctx, syscall.SIGHUP, syscall.SIGTERM)
	defer stop()
	old, end, err := s.BeginEdit(ctx, id)
	if err != nil {
		return err
	}
	defer end()
	file, err := os.CreateTemp("", fmt.Sprintf("midwatch-task-%d-*.md", id))
	if err != nil {
		return err
	}
	_, err = file.WriteString(old)
	if err = cmp.Or(err, file.Close()); err == nil {
		err = runEditor(closed, a, cmp.Or(editor, "vi"), file.Name())
	}
	words, readErr := readText(a, "the prompt", file.Name())
	unchanged := readErr == nil && strings.TrimSpace(words) == strings.TrimSpace(old) // Editors add a line's end.
	if err = cmp.Or(err, readErr); err == nil {
		edit.Prompt = &words
		switch {
		case !unchanged:
			err = applyEdit(ctx, a, s, edit)
		case a.json:
			err = a.printTask(ctx, s, id)
		default: // To store the old words would undo an edit that was made meanwhile.
			a.out.say("You left the prompt as it was, so nothing was changed.")
		}
	}
	if err != nil && !unchanged && (readErr != nil || strings.TrimSpace(words) != "") {
		a.note("what you wrote is in %s", file.Name())
		return err
	}
	return cmp.Or(err, os.Remove(file.Name()))
}

func runEditor(ctx context.Context, a *app, editor, path string) error {
	cmd := exec.CommandContext(ctx, "sh", "-c", editor+` "$1"`, "sh", path) // As for git, the editor may have arguments.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGHUP) } // With that, an editor saves what it can.
	cmd.Env = a.env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if a.json {
		cmd.Stdout = os.Stderr
	}
	if err := cmd.Run(); err != nil {
		return fleet.Failure.Errorf("the editor (%s) failed, so nothing was changed: %w", editor, err)
	}
	return nil
}
