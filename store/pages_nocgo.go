//go:build !cgo

package store

import (
	"context"
	"errors"
	"os"
)

// The driver has no backup API without cgo. This lets `GOOS=darwin go vet` check the rest.
func copyDatabase(context.Context, string, *os.File, Pace) error {
	return errors.New("cmsgate was built without cgo, which SQLite needs")
}
