package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/memory"
	"github.com/midwatch/midwatch/watchdog"
)

// maxResult is about how many bytes a tool may return.
const maxResult = 32 << 10

type tool struct {
	Tool
	needs Capability // or none
	// run's error goes to the model, unless it is fatal.
	run func(context.Context, *worker, Call) (string, error)
}

// fatal is an error that the model can do nothing about, and that ends the loop.
type fatal struct{ error }

// granted returns the only tools that a worker is offered, or can call.
func granted(c Config, depth int) []tool {
	all := []tool{rememberTool, recallTool, readTool, listTool, writeTool, editTool, shellTool}
	if within(depth, c.Depth) {
		all = append(all, delegateTool())
	}
	return slices.DeleteFunc(all, func(t tool) bool { return t.needs != "" && !slices.Contains(c.Capabilities, t.needs) })
}

func (w *worker) find(name string) (tool, error) {
	var names []string
	for _, t := range w.tools {
		if t.Name == name {
			return t, nil
		}
		names = append(names, t.Name)
	}
	return tool{}, fmt.Errorf("you have no tool %q, only %s", name, strings.Join(names, ", "))
}

// newTool takes the schema from the fields of In. One is required unless its tag has omitempty.
func newTool[In any](name, description string, needs Capability, run func(ctx context.Context, w *worker, callID string, in In) (string, error)) tool {
	type property struct {
		Type        string `json:"type"`
		Description string `json:"description"`
	}
	schema := struct {
		Type       string              `json:"type"`
		Properties map[string]property `json:"properties"`
		Required   []string            `json:"required,omitempty"`
	}{Type: "object", Properties: map[string]property{}}
	types := map[reflect.Kind]string{reflect.String: "string", reflect.Int: "integer", reflect.Float64: "number", reflect.Bool: "boolean"}
	for field := range reflect.TypeFor[In]().Fields() {
		key, optional := strings.CutSuffix(field.Tag.Get("json"), ",omitempty")
		schema.Properties[key] = property{types[field.Type.Kind()], field.Tag.Get("help")}
		if !optional {
			schema.Required = append(schema.Required, key)
		}
	}
	encoded, _ := json.Marshal(schema) // It is only text.

	return tool{Tool{name, description, encoded}, needs, func(ctx context.Context, w *worker, call Call) (string, error) {
		var in In
		var given map[string]*json.RawMessage
		input := []byte(cmp.Or(call.Input, "{}"))
		if err := cmp.Or(json.Unmarshal(input, &given), json.Unmarshal(input, &in)); err != nil {
			return "", fmt.Errorf("the input does not fit the schema: %w", err)
		}
		// A missing text is not an empty one: that would empty a file.
		for _, key := range schema.Required {
			if given[key] == nil {
				return "", fmt.Errorf("the input lacks %q", key)
			}
		}
		return run(ctx, w, call.ID, in)
	}}
}

const usualImportance = 0.5

var rememberTool = newTool("remember", "Store one fact for later. It must make sense on its own.", "",
	func(ctx context.Context, w *worker, _ string, in struct {
		Content    string      `json:"content" help:"the fact"`
		Type       memory.Type `json:"type,omitempty" help:"semantic (what is true; the default), procedural (how to do something), episodic (what happened) or working (a note for this task)"`
		Tags       string      `json:"tags,omitempty" help:"more words to find it by, separated by spaces"`
		Importance float64     `json:"importance,omitempty" help:"from 0 to 1"`
	}) (string, error) {
		e := memory.Entry{Content: in.Content, Type: in.Type, Tags: strings.Fields(in.Tags), Importance: cmp.Or(in.Importance, usualImportance)}
		_, err := w.store.Remember(ctx, w.partition, e)
		return "Remembered.", err
	})

var recallTool = newTool("recall", "Search your memory.", "",
	func(ctx context.Context, w *worker, _ string, in struct {
		Query string `json:"query" help:"words that the fact would have"`
	}) (string, error) {
		recalled, err := w.recall(ctx, in.Query)
		if len(recalled) == 0 {
			return "Nothing matches.", err
		}
		return bullets(recalled), nil
	})

const (
	usualCommandTime   = 600 // seconds
	longestCommandTime = 24 * 60 * 60
)

var shellTool = newTool("shell", "Run a shell command in the working directory, with no terminal or input. All that it starts ends with it, so start a server in the command that uses it.", Exec,
	func(ctx context.Context, w *worker, _ string, in struct {
		Command string `json:"command" help:"the command line"`
		Seconds int    `json:"timeout_seconds,omitempty" help:"600 by default"`
	}) (string, error) {
		env := proc.Env(w.agent.config.Env).With("PWD=" + w.place.Dir)
		shell, err := env.LookPath("bash", "/")
		if err != nil {
			shell = "/bin/sh"
		}
		seconds := min(cmp.Or(max(in.Seconds, 0), usualCommandTime), longestCommandTime)
		command := Command{Args: []string{shell, "-c", in.Command}, Dir: w.place.Dir, Env: env, Timeout: time.Duration(seconds) * time.Second, MaxOutput: maxResult / 2}

		w.commands.RLock()
		defer w.commands.RUnlock()
		defer vouch(ctx, in.Command)()
		result, err := command.Run(ctx)
		output := strings.TrimSpace(result.Stdout + "\n" + result.Stderr)
		switch {
		case errors.Is(err, ErrInterrupted):
			return "", fatal{err}
		case err != nil:
		case result.Signal != 0:
			err = fmt.Errorf("ended by a signal: %s", result.Signal)
		case result.ExitCode != 0:
			err = fmt.Errorf("exit status %d", result.ExitCode)
		default:
			return cmp.Or(output, "(no output)"), nil
		}
		return "", fmt.Errorf("%w\n%s", err, output)
	})

// delegateTool is a function because its sub-agent is granted tools in turn.
func delegateTool() tool {
	return newTool("delegate", "Give a task to a sub-agent, and wait for its answer. It has your tools and memory, but not this conversation.", Delegate,
		func(ctx context.Context, w *worker, callID string, in struct {
			Prompt string `json:"prompt" help:"the whole task, with all that it needs to know"`
		}) (string, error) {
			if strings.TrimSpace(in.Prompt) == "" {
				return "", errors.New("the prompt is empty")
			}
			answer, err := watchdog.Delegate(ctx, w.agent.config.Watchdog, in.Prompt, func(ctx context.Context, task string) (string, error) {
				return w.agent.newWorker(callID, w.depth+1).solve(ctx, task)
			})
			switch {
			case errors.Is(err, watchdog.ErrHung) || errors.Is(err, ErrIterations):
				return "", fmt.Errorf("the sub-agent did not finish, and may have done part of the work: %w", err)
			case err != nil:
				return "", fatal{err}
			}
			return cmp.Or(answer, "(no answer)"), nil
		})
}
