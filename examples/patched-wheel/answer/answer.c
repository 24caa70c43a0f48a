// A module with one wrong constant, for the recipe's patch to correct.
// The patch was written for an older copy of this file, so it applies with an offset and fuzz.
#include <Python.h>

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "answer"};

PyMODINIT_FUNC PyInit_answer(void) {
    PyObject *module = PyModule_Create(&definition);
    if (module) PyModule_AddIntConstant(module, "VALUE", 41);
    if (module) PyModule_AddStringConstant(module, "BUILT", __DATE__ " " __TIME__);
    return module;
}
