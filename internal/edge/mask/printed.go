package mask

import (
	"errors"
	"io/fs"
	"os"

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

// printedFile lists the secrets that a step has printed. A task's environment is deleted when the task ends, and its output
// could not be masked after that without this list. The list holds nothing that the output does not, and is pruned with it.
const printedFile = "secrets.json"

// NotePrinted lists the known secrets that are in a step's output, for LearnPrinted.
func (f *Filter) NotePrinted(step Output) error {
	var printed []secret.Secret
	for _, path := range []string{step.Stdout(), step.Stderr()} {
		found, err := f.secretsInFile(path)
		if err != nil {
			return err
		}
		printed = append(printed, found...)
	}
	if len(printed) == 0 {
		return nil
	}
	return files.WriteJSON(step.Path(printedFile), printed)
}

func (f *Filter) secretsInFile(path string) ([]secret.Secret, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return f.known().All(file)
}

// LearnPrinted has the filter know the secrets that a step has printed.
func (f *Filter) LearnPrinted(step Output) {
	printed, _ := files.ReadJSON[[]secret.Secret](step.Path(printedFile)) // Most steps print none.
	f.known().Add(printed...)
}
