package mask

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/secret"
)

// Output is where a step has printed.
type Output interface {
	Stdout() string
	Stderr() string
	// Path names another file in the same folder.
	Path(name string) string
}

// printedFile lists the secrets that a step has printed. A task's environment is deleted when the task ends, and never
// reaches another host. Without this list, its output could not be masked then or there. The list holds nothing that the
// output does not, and is pruned with it.
const printedFile = "secrets.json"

// NotePrinted lists the known secrets that are in a step's output, for LearnPrinted.
func (f *Filter) NotePrinted(step Output) error {
	inStdout, err := f.InFile(step.Stdout(), 0, math.MaxInt64)
	if err != nil {
		return err
	}
	inStderr, err := f.InFile(step.Stderr(), 0, math.MaxInt64)
	if err != nil {
		return err
	}
	return f.AddPrinted(step, append(inStdout, inStderr...))
}

// AddPrinted adds some secrets to a step's list, and has the filter know them.
func (f *Filter) AddPrinted(step Output, secrets []secret.Secret) error {
	f.Add(secrets...)
	listed := printedBy(step)
	secrets = slices.DeleteFunc(slices.Clone(secrets), func(s secret.Secret) bool { return slices.Contains(listed, s) })
	if len(secrets) == 0 {
		return nil
	}
	return files.WriteJSON(step.Path(printedFile), append(listed, secrets...))
}

// InFile returns the known secrets that are in a stretch of a file, or that begin before it and reach into it.
func (f *Filter) InFile(path string, from, to int64) ([]secret.Secret, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	from = max(0, from-int64(f.known().Reach()))
	return f.known().All(io.NewSectionReader(file, from, to-from))
}

// LearnPrinted has the filter know the secrets that a step has printed.
func (f *Filter) LearnPrinted(step Output) { f.Add(printedBy(step)...) }

func printedBy(step Output) []secret.Secret {
	printed, _ := files.ReadJSON[[]secret.Secret](step.Path(printedFile)) // Most steps print none.
	return printed
}
