package admin

import (
	"context"
	"errors"
	"net/http"

	"github.com/cmsgate/cmsgate/subscriptions"
)

// KeyName names a key of the subscriptions API.
type KeyName struct {
	Name string `json:"name"`
}

// KeyRequest asks for a key that is scoped to some sources.
type KeyRequest struct {
	KeyName
	Sources []string `json:"sources"`
}

// AddKeyRoutes adds the routes that manage the keys of the subscriptions API.
func (s *Server) AddKeyRoutes(keys *subscriptions.Service) {
	Get(s, "/keys", "The keys of the subscriptions API", func(ctx context.Context, _ struct{}) ([]subscriptions.Key, error) {
		return keys.ListKeys(ctx)
	})
	Post(s, "/keys", "Make a key, whose token is shown only here", func(ctx context.Context, in KeyRequest) (subscriptions.NewKey, error) {
		key, err := keys.CreateKey(ctx, in.Name, in.Sources)
		return key, keyError(err)
	})
	Post(s, "/keys/revoke", "Delete a key and end its subscriptions", func(ctx context.Context, in KeyName) (subscriptions.Key, error) {
		key, err := keys.RevokeKey(ctx, in.Name)
		return key, keyError(err)
	})
}

func keyError(err error) error {
	switch {
	case errors.Is(err, subscriptions.ErrNotFound):
		return &Error{Status: http.StatusNotFound, Message: err.Error()}
	case errors.Is(err, subscriptions.ErrInvalid), errors.Is(err, subscriptions.ErrOff):
		return &Error{Status: http.StatusBadRequest, Message: err.Error()}
	}
	return err
}
