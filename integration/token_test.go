package integration

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/leasehub/leasehub/azurite"
	"github.com/leasehub/leasehub/azurite/azuritetest"
	"github.com/leasehub/leasehub/internal/testing/hubtest"
	"github.com/leasehub/leasehub/logging"
	"github.com/leasehub/leasehub/taskhub"
	"github.com/leasehub/leasehub/worker"
)

// secureAccount is an Azurite that serves HTTPS and takes tokens.
type secureAccount struct {
	storage  string
	certFile string
	client   *http.Client // trusts that certificate
}

func startSecureAccount(t *testing.T) secureAccount {
	t.Helper()
	donor := httptest.NewTLSServer(nil) // For its loopback certificate.
	t.Cleanup(donor.Close)
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	write := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	certFile := write("CERTIFICATE", donor.Certificate().Raw)
	emulator := azuritetest.Start(t, azurite.OAuth(certFile, write("PRIVATE KEY", key)))
	return secureAccount{emulator.ConnectionString(), certFile, donor.Client()}
}

// open knows the account by its URLs alone, so nothing can fall back on its key.
func (a secureAccount) open(ctx context.Context, credential azcore.TokenCredential, log *slog.Logger) (*taskhub.Hub, error) {
	account := taskhub.Endpoints(endpointOf(a.storage, tables), endpointOf(a.storage, queues), endpointOf(a.storage, blobs), credential)
	return taskhub.Open(ctx, "tokens", account, taskhub.Partitions(2), taskhub.Logger(log), taskhub.ClientOptions(azcore.ClientOptions{Transport: a.client}))
}

const (
	tokenLife      = 20 * time.Second
	tokenSignature = "c2VjcmV0LXNpZ25hdHVyZQ" // Azurite does not check it.
)

// issuer is a credential that makes its tokens up.
type issuer struct {
	stuck atomic.Pointer[time.Time] // if set, tokens are as issued then
}

// GetToken asks for a refresh long before the token expires, as a real credential does,
// so that none expires on its way.
func (i *issuer) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	issued := time.Now()
	if then := i.stuck.Load(); then != nil {
		issued = *then
	}
	claims := fmt.Sprintf(`{"aud":"https://storage.azure.com","iss":"https://sts.windows.net/test/","iat":%d,"nbf":%[1]d,"exp":%d}`,
		issued.Add(-time.Minute).Unix(), issued.Add(tokenLife).Unix())
	token := jwtPart(`{"alg":"HS256","typ":"JWT"}`) + "." + jwtPart(claims) + "." + tokenSignature
	return azcore.AccessToken{Token: token, ExpiresOn: time.Now().Add(time.Second)}, nil
}

func jwtPart(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }

func wantNoToken(t *testing.T, text string) {
	t.Helper()
	for _, part := range []string{jwtPart(`{"alg"`), jwtPart(`{"aud"`), tokenSignature} {
		if strings.Contains(text, part) {
			t.Errorf("a token shows in: %s", text)
		}
	}
}

func wantRefusal(t *testing.T, err error) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), "403") || !strings.Contains(err.Error(), "the identity's roles") {
		t.Fatalf("got %v, want a refusal that says what to check", err)
	}
	wantNoToken(t, fmt.Sprintf("%v %+[1]v %#[1]v", err))
}

// transcript is a log that can be read while it is written.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

func TestHubRunsOnTokensThroughTheirExpiryAndRefusal(t *testing.T) {
	hubtest.Large(t)
	t.Parallel()
	account, f := startSecureAccount(t), &fleet{TB: t}
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()
	var credential issuer
	var logged transcript
	log := slog.New(slog.NewTextHandler(&logged, nil))
	open := func() *taskhub.Hub {
		hub, err := account.open(ctx, &credential, log)
		f.check(err)
		t.Cleanup(func() { hub.Close() })
		return hub
	}
	customer, host := open(), open()
	stopped := make(chan error, 1)
	go func() { stopped <- worker.Run(ctx, host, worker.Config{}, shopHandlers()...) }()
	defer func() {
		cancel()
		f.check(<-stopped)
		wantNoToken(t, logged.String())
	}()
	// The parcel can reach the worker only as a blob, and the signals only by a queue.
	useEveryService := func(id string) {
		t.Helper()
		ordered, err := placeOrder(parcelSize)(ctx, customer, id+"-order")
		f.check(err)
		if !ordered.(orderStory).intact {
			t.Error("the parcel was damaged")
		}
		counted, err := sendNumbers(ctx, customer, id+"-tally")
		f.check(err)
		f.check(counted.audit(nil))
	}
	useEveryService("first")

	// Once every token so far is refused, work can go on only with new ones.
	var stale issuer
	stale.stuck.Store(new(time.Now()))
	f.check(receive(ctx, time.After(tokenLife+time.Second)))
	_, err := account.open(ctx, &stale, log)
	wantRefusal(t, err)
	useEveryService("refreshed")

	before := len(logged.String())
	credential.stuck.Store(stale.stuck.Load())
	f.await("the worker to say why it has lost its leases", func() bool {
		since := logged.String()[before:]
		return strings.Contains(since, "403") && strings.Contains(since, logging.LeaseLost)
	})
	_, err = chore.Enqueue(ctx, customer, deed{})
	wantRefusal(t, err)

	credential.stuck.Store(nil)
	f.await("the customer's token to be replaced", func() bool {
		_, err := customer.Status(ctx, "first-order")
		return err == nil
	})
	useEveryService("readmitted")
}
