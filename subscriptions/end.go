package subscriptions

import (
	"context"
	"time"

	"github.com/cmsgate/cmsgate/store"
)

// sweepEvery bounds how long events are still queued for a subscription that answered 410.
const sweepEvery = 5 * time.Second

func deleteWhere(tx *store.Tx, condition string, args ...any) (ids []string, err error) {
	return store.All(tx, store.Value[string], `DELETE FROM subscriptions WHERE `+condition+` RETURNING id`, args...)
}

// end stops the subscriptions that remove deletes. Their work is left to Run:
// there may be much of it, and an event in the same transaction could still add to it.
func (s *Service) end(ctx context.Context, why string, remove func(*store.Tx) ([]string, error)) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	var ids []string
	if err := s.db.Write(ctx, func(tx *store.Tx) (err error) {
		ids, err = remove(tx)
		return err
	}); err != nil || len(ids) == 0 {
		return err
	}
	s.unroute(ids)
	for _, id := range ids {
		s.log.Info("a subscription ended", "destination", Prefix+id, "reason", why)
	}
	select {
	case s.ended <- struct{}{}:
	default:
	}
	return nil
}

// Run clears away ended subscriptions, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	for ctx.Err() == nil {
		if err := s.sweep(ctx); err != nil && ctx.Err() == nil {
			s.log.Error("cannot clear away an ended subscription", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-s.ended:
		case <-time.After(sweepEvery):
		}
	}
}

func (s *Service) sweep(ctx context.Context) error {
	ended, err := store.All(s.db.Reader(ctx), store.Value[int64],
		`SELECT id FROM destinations WHERE id < 0 AND (state = 'disabled' OR -id NOT IN (SELECT number FROM subscriptions))`)
	if err != nil {
		return err
	}
	for _, destination := range ended {
		// This also waits until whoever deleted the subscription has removed its route.
		if err := s.end(ctx, "its target answered 410", func(tx *store.Tx) ([]string, error) {
			return deleteWhere(tx, `number = ?`, -destination)
		}); err != nil {
			return err
		}
		if err := s.dropWork(ctx, destination); err != nil {
			return err
		}
	}
	return nil
}

// dropSteps each delete few enough rows for an answer to wait behind.
var dropSteps = []string{
	`DELETE FROM lanes WHERE destination = ?1 AND item IN (SELECT item FROM lanes WHERE destination = ?1 LIMIT 500)`,
	`DELETE FROM jobs WHERE (destination, item, sequence) IN (SELECT destination, item, sequence FROM jobs WHERE destination = ? LIMIT 500)`,
	`DELETE FROM outcomes WHERE (sequence, destination) IN (SELECT sequence, destination FROM outcomes WHERE destination = ? AND destination < 0 LIMIT 500)`,
	`DELETE FROM destinations WHERE id = ?`,
}

func (s *Service) dropWork(ctx context.Context, destination int64) error {
	for done := false; !done && ctx.Err() == nil; {
		if err := s.db.Write(ctx, func(tx *store.Tx) error {
			done = true
			for _, step := range dropSteps {
				if deleted, err := tx.Change(step, destination); err != nil || deleted == 500 {
					done = false
					return err
				}
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return ctx.Err()
}
