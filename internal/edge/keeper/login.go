package keeper

import (
	"errors"
	"io"
	"os"
	"strings"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/edge/step"
)

// A step's folder outlives its task, so a login does not go into the spec. It is the keeper's standard input: a file with no
// name, which unlike a pipe is whole even if the daemon dies as the keeper starts.

func loginFile(f step.Folder, login proc.Env) (*os.File, error) {
	file, err := os.CreateTemp(string(f), "login")
	if err != nil {
		return nil, err
	}
	if err = os.Remove(file.Name()); err == nil {
		_, err = file.WriteAt([]byte(strings.Join(login, "\x00")), 0)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func readLogin(from io.Reader) (proc.Env, error) {
	data, err := io.ReadAll(from)
	return strings.FieldsFunc(string(data), func(r rune) bool { return r == 0 }), err
}
