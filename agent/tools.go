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

	"github.com/midwatch/midwatch/internal/base/proc"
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

const (
	rememberTool = "remember"

	shellHelp = "Run a shell command in the working directory, with no terminal or input. " +
		"All that it starts ends with it, so start a server in the command that uses it."
	delegateHelp   = "Give a task to a sub-agent, and wait for its answer. It has your tools and memory, but not this conversation."
	memoryTypeHelp = "semantic (what is true; the default), procedural (how to do something), " +
		"episodic (what happened) or working (a note for this task)"
)

// granted returns the only tools that a worker is offered, or can call.
func granted(c Config, depth int) []tool {
	all := []tool{
		newTool(rememberTool, "Store one fact for later. It must make sense on its own.", "", (*worker).remember),
		newTool("recall", "Search your memory.", "", (*worker).searchMemory),
		newTool("read_file", "Read a text file. A long one comes in parts.", Files, (*worker).readFile),
		newTool("list_files", "List a directory. The names of directories end in a slash.", Files, (*worker).listFiles),
		newTool("write_file", "Make or replace a file, and the directories that it needs.", Files, (*worker).writeFile),
		newTool("edit_file", "Replace a piece of text in a file.", Files, (*worker).editFile),
		newTool("shell", shellHelp, Exec, (*worker).shell),
	}
	if within(depth, c.Depth) {
		all = append(all, newTool("delegate", delegateHelp, Delegate, (*worker).delegate))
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

// action does a tool's work, given the call's id and its input.
type action[In any] func(w *worker, ctx context.Context, callID string, in In) (string, error)

// newTool takes the schema from the fields of In. A field is required unless its tag has omitempty.
func newTool[In any](name, description string, needs Capability, act action[In]) tool {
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
		help := field.Tag.Get("help")
		if field.Type == reflect.TypeFor[memory.Type]() {
			help = memoryTypeHelp
		}
		schema.Properties[key] = property{Type: types[field.Type.Kind()], Description: help}
		if !optional {
			schema.Required = append(schema.Required, key)
		}
	}
	encoded, _ := json.Marshal(schema) // A schema is only text.

	run := func(ctx context.Context, w *worker, call Call) (string, error) {
		var in In
		var given map[string]*json.RawMessage
		input := []byte(cmp.Or(call.Input, "{}"))
		if err := cmp.Or(json.Unmarshal(input, &given), json.Unmarshal(input, &in)); err != nil {
			return "", fmt.Errorf("the input does not fit the schema: %w", err)
		}
		// A missing text must not pass for an empty text, which would empty a file.
		for _, key := range schema.Required {
			if given[key] == nil {
				return "", fmt.Errorf("the input lacks %q", key)
			}
		}
		return act(w, ctx, call.ID, in)
	}
	return tool{Tool: Tool{Name: name, Description: description, Schema: encoded}, needs: needs, run: run}
}

const usualImportance = 0.5

type rememberInput struct {
	Content    string      `json:"content" help:"the fact"`
	Type       memory.Type `json:"type,omitempty"`
	Tags       string      `json:"tags,omitempty" help:"more words to find it by, separated by spaces"`
	Importance float64     `json:"importance,omitempty" help:"from 0 to 1"`
}

func (w *worker) remember(ctx context.Context, _ string, in rememberInput) (string, error) {
	e := memory.Entry{Content: in.Content, Type: in.Type, Tags: strings.Fields(in.Tags)}
	e.Importance = cmp.Or(in.Importance, usualImportance)
	_, err := w.store.Remember(ctx, w.partition, e)
	return "Remembered.", err
}

type recallInput struct {
	Query string `json:"query" help:"words that the fact would have"`
}

func (w *worker) searchMemory(ctx context.Context, _ string, in recallInput) (string, error) {
	recalled, err := w.recall(ctx, in.Query)
	if len(recalled) == 0 {
		return "Nothing matches.", err
	}
	return bullets(recalled), nil
}

const (
	usualCommandTime   = 600 // seconds
	longestCommandTime = 24 * 60 * 60
)

type shellInput struct {
	Command string `json:"command" help:"the command line"`
	Seconds int    `json:"timeout_seconds,omitempty" help:"600 by default"`
}

func (w *worker) shell(ctx context.Context, _ string, in shellInput) (string, error) {
	env := proc.Env(w.agent.config.Env).With("PWD=" + w.place.Dir)
	shell, err := env.LookPath("bash", "/")
	if err != nil {
		shell = "/bin/sh"
	}
	seconds := min(cmp.Or(max(in.Seconds, 0), usualCommandTime), longestCommandTime)
	command := Command{
		Args: []string{shell, "-c", in.Command}, Dir: w.place.Dir, Env: env,
		Timeout: time.Duration(seconds) * time.Second, MaxOutput: maxResult / 2,
	}

	w.commands.RLock()
	defer w.commands.RUnlock()
	stopReporting := reportProgress(ctx, in.Command)
	defer stopReporting()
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
}

type delegateInput struct {
	Prompt string `json:"prompt" help:"the whole task, with all that it needs to know"`
}

func (w *worker) delegate(ctx context.Context, callID string, in delegateInput) (string, error) {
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
}
