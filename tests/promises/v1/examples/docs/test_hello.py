# test_hello.py
def test_hello(now):  # a booted, qualified guest, and a host of its own
    project = now.create_project("Hello", now.sample("hello"))
    product = project.stage().build()  # compiled in the guest; raises with its transcript
    app = product.test()  # launches exactly that product
    dialog = app.dialog()
    assert dialog.text == "Hello from macrig"
    dialog.press("OK")
    app.wait_for_exit()
