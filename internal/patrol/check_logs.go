package patrol

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
)

func init() {
	register(check{name: "logs", guides: []string{"disk"}, collect: func(_ context.Context, s *scene) (facts, error) {
		if len(s.limits.Logs) == 0 {
			return nil, nil
		}
		logs, err := each(s.limits.Logs, readLog)
		return logFacts(logs), err
	}})
}

// rotated ends the name of the one earlier copy that a log has.
const rotated = ".old"

type logFacts []logFile

type logFile struct {
	path string
	size units.Size
	tail string
}

func readLog(path string) (logFile, error) {
	const tailSize = 1500
	if strings.HasSuffix(path, rotated) { // A wide glob matches the copies too.
		return logFile{}, fs.ErrNotExist
	}
	f, info, err := openRegular(path, os.O_RDONLY)
	if err != nil {
		return logFile{}, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.NewSectionReader(f, max(info.Size()-tailSize, 0), tailSize))
	tail := string(data)
	if info.Size() > tailSize { // Half a secret would not be recognised.
		_, tail, _ = strings.Cut(tail, "\n")
	}
	return logFile{path, units.Size(info.Size() - skipHole(f)), tail}, err
}

// skipHole moves past what an earlier rotation has emptied, and returns how much that is:
// a writer that does not append goes on from where it was.
func skipHole(f *os.File) int64 {
	start, _ := f.Seek(0, unix.SEEK_DATA) // A file system with no holes has none to skip.
	return start
}

func (logs logFacts) summary() string {
	var total units.Size
	for _, log := range logs {
		total += log.size
	}
	return fmt.Sprintf("%s, %s in all", text.Count(len(logs), "log"), total.About())
}

func (logs logFacts) assess(_ time.Time, l config.Patrol) (found []finding) {
	for _, log := range logs {
		if l.MaxLog > 0 && log.size > l.MaxLog {
			found = append(found, finding{
				subject: log.path, priority: fleet.P4, unblocks: "Room on its disk.",
				message: fmt.Sprintf("the log %s has grown to %s", log.path, log.size.About()),
				remedy:  &remedy{what: "rotate it", listed: config.RotateLogs, apply: log.rotate},
			})
		}
	}
	return found
}

// rotate copies and truncates, since the log's writer would follow a rename.
func (log logFile) rotate(context.Context, *scene) (string, bool, error) {
	f, info, err := openRegular(log.path, os.O_RDWR)
	if err != nil {
		return "", false, err
	}
	defer f.Close()
	skipHole(f)
	err = files.Replace(log.path+rotated, func(kept *os.File) error {
		_, err := io.Copy(kept, f)
		if err = errors.Join(err, kept.Chmod(info.Mode().Perm()), kept.Sync()); err == nil {
			_, err = io.Copy(kept, f) // What was logged during the sync.
		}
		return err
	})
	if err == nil {
		err = f.Truncate(0)
	}
	if err != nil {
		return "", false, err
	}
	return "rotated it to " + log.path + rotated, true, nil
}
