from tests.support.standin import standin, standin_library  # noqa: F401
