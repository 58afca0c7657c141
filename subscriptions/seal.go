package subscriptions

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/json"
	"errors"

	"github.com/cmsgate/cmsgate/config"
)

// credentials are the parts of a subscription that neither SQLite nor Redis may hold readably.
type credentials struct {
	URL    string `json:"url"`
	Secret string `json:"secret"`
}

var errUnsealable = errors.New("the subscription was sealed with another subscriptions.secret; list that one too, on the gateway and on every worker")

// sealer encrypts with its first key and decrypts with any.
type sealer []cipher.AEAD

func newSealer(secrets []config.Secret) (sealer, error) {
	keys := make(sealer, len(secrets))
	for n, secret := range secrets {
		key, err := hkdf.Key(sha256.New, []byte(secret.Reveal()), nil, "cmsgate subscriptions", 32)
		if err != nil {
			return nil, err
		}
		block, err := aes.NewCipher(key)
		if err != nil {
			return nil, err
		}
		if keys[n], err = cipher.NewGCMWithRandomNonce(block); err != nil {
			return nil, err
		}
	}
	return keys, nil
}

// seal binds credentials to a destination's name, so that they open for no other.
func (s sealer) seal(destination string, secrets credentials) []byte {
	plain, _ := json.Marshal(secrets) // Text always encodes.
	return s[0].Seal(nil, nil, plain, []byte(destination))
}

func (s sealer) open(destination string, sealed []byte) (secrets credentials, err error) {
	for _, key := range s {
		if plain, err := key.Open(nil, nil, sealed, []byte(destination)); err == nil {
			err = json.Unmarshal(plain, &secrets)
			return secrets, err
		}
	}
	return secrets, errUnsealable
}
