from .keystore import KeyStore

load_all = KeyStore.load_all
