package subscriptions

import (
	"cmp"
	"context"
	"errors"

	"github.com/cmsgate/cmsgate/store"
)

// ForgetSource takes a source out of every key and subscription, so that none
// can see a later source of the same name. One that has no other source ends.
func (s *Service) ForgetSource(ctx context.Context, source string) error {
	err := s.end(ctx, "its source was forgotten", func(tx *store.Tx) ([]string, error) {
		if err := cmp.Or(
			tx.Exec(`UPDATE subscription_keys SET sources = (SELECT json_group_array(value) FROM json_each(sources) WHERE value != ?)`, source),
			tx.Exec(`DELETE FROM subscription_keys WHERE sources = '[]'`),
			tx.Exec(`UPDATE subscriptions SET filter = json_set(filter, '$.sources',
				(SELECT json_group_array(value) FROM json_each(filter, '$.sources') WHERE value != ?))`, source),
		); err != nil {
			return nil, err
		}
		return deleteWhere(tx, `json_array_length(filter, '$.sources') = 0`)
	})
	if err != nil {
		return err
	}
	return s.Apply(ctx, s.settings.Load())
}

// ForgetAll deletes every key and subscription, with their work, while subscriptions are off.
func (s *Service) ForgetAll(ctx context.Context) error {
	if err := s.end(ctx, "it was forgotten", func(tx *store.Tx) ([]string, error) {
		if s.settings.Load() != nil {
			return nil, invalid("subscriptions", errors.New("are in the config again"))
		}
		if err := tx.Exec(`DELETE FROM subscription_keys`); err != nil {
			return nil, err
		}
		return deleteWhere(tx, `TRUE`)
	}); err != nil {
		return err
	}
	return s.sweep(ctx)
}
