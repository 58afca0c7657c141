package main

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/cmsgate/cmsgate/gateway/admin"
)

// The exit codes, besides 0.
const (
	exitFailed    = 1
	exitAttention = 2
	exitNotFound  = 3
)

// exit ends a command that has printed its answer, with a code that sums it up.
type exit int

func (e exit) Error() string { return fmt.Sprint("exit code ", int(e)) }

func exitIf(condition bool, code exit) error {
	if condition {
		return code
	}
	return nil
}

// report prints a command's error, and returns its exit code.
func report(cmd *cobra.Command, err error) int {
	if code, ok := errors.AsType[exit](err); ok {
		return int(code)
	}
	cmd.PrintErrln("cmsgate:", printable(err.Error(), "\n"))
	if refusal, ok := errors.AsType[*admin.Error](err); ok && refusal.Status == http.StatusNotFound {
		return exitNotFound
	}
	return exitFailed
}
