package httpcall

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/internal/willosig"
)

// The Standard Webhooks headers, in the form that http.Header keeps.
const (
	idHeader        = "Webhook-Id"
	timestampHeader = "Webhook-Timestamp"
	signatureHeader = "Webhook-Signature"
)

// Signer adds a message's signature to its headers.
type Signer func(header http.Header, id string, at time.Time, body []byte)

// StandardSigner signs as Standard Webhooks, once with each secret.
func StandardSigner(secrets ...config.Secret) (Signer, error) {
	keys := make([]*standardwebhooks.Webhook, len(secrets))
	for n, secret := range secrets {
		var err error
		if keys[n], err = standardwebhooks.NewWebhook(secret.Reveal()); err != nil {
			return nil, errors.New(`must be whsec_ and then base64; make one with: echo "whsec_$(openssl rand -base64 32)"`)
		}
	}
	return func(header http.Header, id string, at time.Time, body []byte) {
		signatures := make([]string, len(keys))
		for n, key := range keys {
			signatures[n], _ = key.Sign(id, at, body) // An HMAC cannot fail.
		}
		header[timestampHeader] = []string{strconv.FormatInt(at.Unix(), 10)}
		header[signatureHeader] = []string{strings.Join(signatures, " ")}
	}, nil
}

func willoSigner(secrets []config.Secret) (Signer, error) {
	if len(secrets) > 1 {
		return nil, errors.New("must be one secret, since Willo reads only one signature")
	}
	key := willosig.NewKey(secrets[0].Reveal())
	return func(header http.Header, _ string, at time.Time, body []byte) {
		header.Set(willosig.Header, key.Sign(at, body))
	}, nil
}

func (k EndpointKeys) signer(section *config.Section) (sign Signer, err error) {
	key, secrets := "secret", []config.Secret{k.Secret}
	if len(k.Secrets) > 0 {
		key, secrets = "secrets", k.Secrets
	}
	// An empty one is the unused half of a rotation, such as ${OLD_SECRET:-}.
	secrets = slices.DeleteFunc(slices.Clone(secrets), func(secret config.Secret) bool { return secret == "" })
	switch {
	case k.Secret != "" && key == "secrets":
		err = errors.New("cannot be used together with secret; list them all here")
	case len(secrets) == 0 && (k.Signing != "" || key == "secrets"):
		err = errors.New("is empty, so nothing could be signed; give it, or its variable, a value")
	case len(secrets) == 0:
	case k.Signing == "willo":
		sign, err = willoSigner(secrets)
	default:
		sign, err = StandardSigner(secrets...)
	}
	if err != nil {
		return nil, section.Errorf(key, "%w", err)
	}
	return sign, nil
}
