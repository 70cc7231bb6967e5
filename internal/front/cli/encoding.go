package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
)

// encodingFlag is for each command that reads text from a file or from standard input.
func encodingFlag(a *app, cmd *cobra.Command) {
	cmd.Flags().Var(&a.encoding, "encoding",
		"read the file in the encoding `NAME`, such as utf-16le (default: by its byte-order mark, or else UTF-8)")
}

// readText reads a file that the command line names, or else standard input.
func readText(a *app, what, file string) (string, error) {
	content, err := request.ReadText(a.files, a.encoding, what, file)
	return content, offerEncoding(err)
}

// offerEncoding names the flag, if that is what an error calls for.
func offerEncoding(err error) error {
	if _, notText := errors.AsType[*text.NotText](err); notText {
		return fleet.Invalid.Errorf("%w", err).
			Try("save it as UTF-8, or name its encoding, as in --encoding windows-1252 or --encoding utf-16le")
	}
	return err
}
