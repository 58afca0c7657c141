package reconcile

import (
	"errors"
	"fmt"
)

// Options adjust Sync and Reindex.
type Options struct {
	// DryRun counts and changes nothing.
	DryRun bool
	// Prune also removes the orphans.
	Prune bool
	// Force lets Prune go ahead even if much would be removed.
	Force bool
}

// Progress tells how far a Sync or Reindex has got.
type Progress struct {
	// Stage is a phrase for people.
	Stage string
	// Done counts the stage's items so far.
	Done int
}

// Report says what a Sync or Reindex set in motion or, in a dry run, would
// have. The reads and writes themselves follow in the background.
type Report struct {
	DryRun bool `json:"dry_run"`
	// Listed counts the live items that the CMS listed (Sync), or the documents
	// that the index should hold (Reindex).
	Listed int `json:"listed"`
	// Queued counts the items that are checked against the CMS (Sync), or
	// written to or removed from the index (Reindex).
	Queued int `json:"queued"`
	// Orphans counts the items that the CMS no longer lists (Sync), or the
	// documents of items that the gateway does not know, or of sources that
	// the index does not take (Reindex, with Prune).
	Orphans int `json:"orphans"`
	// Pruned says that the orphans are removed.
	Pruned bool `json:"pruned"`
}

// ErrShrinkage refuses a prune that looks like the result of a partial listing.
var ErrShrinkage = errors.New("that is a sharp shrinkage, so nothing was pruned; if it is right, use --force")

// ErrNotApplicable marks a request for something that cannot be synced or reindexed.
var ErrNotApplicable = errors.New("not applicable")

type notApplicable struct{ error }

func (notApplicable) Is(target error) bool { return target == ErrNotApplicable }

// checkShrinkage lets a few go from a small site, and a tenth from a large one.
func checkShrinkage(options Options, gone, total int) error {
	if options.Prune && !options.Force && (gone > max(3, total/10) || gone > total/2) {
		return fmt.Errorf("pruning would remove %d of %d: %w", gone, total, ErrShrinkage)
	}
	return nil
}

// orQuiet lets callers pass no progress function.
func orQuiet(progress func(Progress)) func(Progress) {
	if progress == nil {
		return func(Progress) {}
	}
	return progress
}
