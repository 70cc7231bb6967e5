package files

import (
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// NextWrite sends on c once, when a file in an open folder is next written. It uses dnotify,
// since inotify would serve only 128 processes of a user. Dnotify reports with a signal,
// so a process can wait for only one folder.
func NextWrite(dir *os.File, c chan<- os.Signal) error {
	signal.Notify(c, syscall.SIGIO)
	const modified = 2 // DN_MODIFY
	_, err := unix.FcntlInt(dir.Fd(), unix.F_NOTIFY, modified)
	return err
}
